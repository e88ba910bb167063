"""Methods that train a network with PyTorch. Import a file of this folder only after `support.require_torch`."""
