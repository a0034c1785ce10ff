"""What the person who taught a model is told of it, which says how far so few pieces can be trusted."""

from collections.abc import Iterator

from flawline.methods.anomaly.teaching.limits import pieces_to_show
from flawline.methods.anomaly.teaching.training import Taught

_PICTURES_NAMED = 5


def summary(taught: Taught) -> Iterator[str]:
    card = taught.card
    scores, shrink = card.scores, 2 ** card.parameters["halvings"]
    smallest = f"{5 * shrink} pixels" + (f" ({5 * shrink * card.mm_per_px:.2g} mm)" if card.mm_per_px else "")
    yield (
        f"Learnt from {scores['pictures']} pictures of {scores['pieces']} pieces, at "
        f"{'full' if shrink == 1 else f'1/{shrink}'} size. It looks for flaws from about {smallest} across."
    )
    if card.parameters["has_layout"]:
        yield "The pieces share one layout. They may lie any way, but whatever is missing or moved on one is a flaw."
    if card.parameters["has_second_look"]:
        yield "It takes a second look at the most suspect places, since that told made-up flaws better."
    yield (
        f"The threshold aims at {100 * scores['false_reject_aim']:g}% false rejects. Held out in turn, "
        f"{scores['rejected_pieces']} of the {scores['pieces']} pieces had a picture rejected."
    )
    yield (
        f"So many pieces can only show that the false-reject rate is under {scores['false_reject_bound']:.0%} "
        f"(95% confidence); to show 5% takes at least {pieces_to_show(0.05)}."
    )
    if "flawed_pieces" in scores:
        yield (
            f"It caught {scores['caught_pieces']} of the {scores['flawed_pieces']} flawed pieces, each under a "
            f"threshold set without it. That shows a catch rate of at least {scores['catch_bound']:.0%} "
            f"(95% confidence). The threshold is {card.threshold:.2f}."
        )
    else:
        yield "No real flaw was seen, so try it on some."
    if taught.missed:
        yield f"Too like the good pieces to be caught: {', '.join(taught.missed[:_PICTURES_NAMED])}."
    if taught.rejected:
        names = ", ".join(list(dict.fromkeys(taught.rejected))[:_PICTURES_NAMED])
        yield f"Least like the rest: {names}. If one is not good, remove it and teach again."
