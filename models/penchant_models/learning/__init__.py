"""What models that learn in epochs share: early stopping, the choice of device, and the torch loop."""
