"""What lies before every fake camera."""

import numpy as np

SIZE_PX = (128, 96)
FRAMES_PER_S = 200
WHITE, RED = (200, 200, 200), (30, 30, 200)


class Scene:
    def __init__(self):
        self.colour = WHITE  # B, G, R
        self.light = lambda: 1.0
        self.plugged = True
        self.drawing = None

    def pixels(self, exposure=1.0, colour_gains=(1, 1, 1)):
        """`exposure` is 1 where the camera shows the scene's own levels. The top left corner is black."""
        drawing = np.full((*SIZE_PX[::-1], 3), self.colour, np.uint8) if self.drawing is None else self.drawing
        pixels = np.clip(drawing * (np.float32(colour_gains) * np.float32(exposure * self.light())), 0, 255)
        if self.drawing is None:
            pixels[:16, :16] = 0
        return pixels.astype(np.uint8)
