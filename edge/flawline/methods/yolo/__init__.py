"""Networks that were trained elsewhere, as Ultralytics exports them."""
