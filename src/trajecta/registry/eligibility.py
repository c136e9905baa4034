"""What keeps a bundle from ever being champion, whatever the override."""

from trajecta.bundle.store import Bundle

# The gate's other checks are integrity, design and rows.
OVERRIDABLE = ("parity", "lineage", "consent", "calibration", "comparison")


def design_bar(bundle: Bundle) -> str | None:
    """Why the task's design keeps the bundle from being champion, or None if it does not."""
    if bundle.manifest.contract.get("task", {}).get("design") == "retrospective":
        return "a retrospective design gives a score, not a risk"
    return None


def rows_bar(bundle: Bundle) -> str | None:
    """Why a risk model's training rows keep it from being champion, or None if they do not."""
    manifest = bundle.manifest
    selection = manifest.lineage.get("parameters", {}).get("selection", {})
    if manifest.kind == "risk" and manifest.holds_rows and not selection.get("allow_training_rows"):
        return "it holds training rows, and selection.allow_training_rows was not set when it ran"
    return None


def bar_to_champion(bundle: Bundle) -> str | None:
    """Why the bundle can never be champion, or None if it can."""
    return design_bar(bundle) or rows_bar(bundle)
