"""A LazyConfig for each method, laid out for Detectron2's `lazyconfig_train_net.py`."""
