"""The networks. Only the modules that define or train one import torch."""
