# Rebuilds and measures the bundled models. DATA holds the public data sets, which are not part of the project.
DATA ?= ../shared/data
# A trainer's sheet of labels shows the data, and all of models/ goes into the wheel.
TRAIN := trap 'rm -f models/*-labels.html' EXIT && $(BIN)/flawline-tools train
ACCURACY := $(BIN)/python -m flawline_tools.evaluation.accuracy
FLOORS := tools/accuracy_floors.json
LUMBER_CREDIT := Kodytek, Bodzas and Bilik (VSB), F1000Research 10:581; CC BY 4.0
SAWMILL_CREDIT := (outlined frames reduced by O. Amrollahi). Sound surfaces: apparently WOOD-AUTH (Barmpoutis et al. \
	2018); no licence found.
STEEL_CREDIT := NEU surface defects: Song and Yan; boxes He et al. (NEU-DET); masks Song, Song and Yan \
	(SD-saliency-900). Research data; no licence found.
MODEL_TARGETS := $(addprefix model-,lumber steel lumber-percentile steel-wavelet pulp)

.PHONY: models $(MODEL_TARGETS) model-backbone accuracy accuracy-floors data-folder

models: $(MODEL_TARGETS)

$(filter-out model-pulp,$(MODEL_TARGETS)) accuracy accuracy-floors: data-folder
$(MODEL_TARGETS) accuracy accuracy-floors: install

model-lumber-percentile:
	$(TRAIN) percentile "$(DATA)/sawmill/train" --mm-per-px 0.27,0.69 --more "$(DATA)/lumber/train" 0.24 \
		-o models/lumber-percentile --credit "$(LUMBER_CREDIT) (sawmill frames reduced by O. Amrollahi)"

model-lumber:
	$(TRAIN) detector "$(DATA)/sawmill" --mm-per-px 0.27,0.69 --more "$(DATA)/lumber" 0.24 -o models/lumber --zoom 0.5 \
		--sound "$(DATA)/other-woods/close-ups" --drawn-boards --steps 120000 --credit "$(LUMBER_CREDIT) $(SAWMILL_CREDIT)"

model-steel-wavelet:
	$(TRAIN) wavelet "$(DATA)/steel/train" -o models/steel-wavelet --run 15 --credit "$(STEEL_CREDIT)"

model-steel:
	$(TRAIN) strip "$(DATA)/steel/train" -o models/steel --steps 24000 --run 15 --drawn-strip --credit "$(STEEL_CREDIT)"

model-pulp:
	drawn=$$(mktemp -d) && $(BIN)/flawline-tools draw-sheets "$$drawn/pulp-sheets" && \
		$(TRAIN) filters "$$drawn/pulp-sheets" -o models/pulp --mm-per-px 0.0666667 --synthetic \
		--credit "Synthetic sheets drawn by flawline; no real pulp" && rm -r "$$drawn"

# Converted, not trained, and from a download: models/backbone/README.md says which.
model-backbone: install
	$(BIN)/python -m flawline_tools.backbone "$(WEIGHTS)"

# ONLY="lumber pulp" narrows either to some entries of the floors.
accuracy:
	$(ACCURACY) $(FLOORS) "$(DATA)" $(ONLY)

accuracy-floors:
	$(ACCURACY) --update $(FLOORS) "$(DATA)" $(ONLY)

data-folder:
	@test -d "$(DATA)" || { echo "There is no data folder $(DATA), so nothing was done. Name it with DATA=." >&2; exit 1; }
