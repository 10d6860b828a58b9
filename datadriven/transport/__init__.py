"""The default privatizer: an optimal transport between the classes, estimated along one direction."""
