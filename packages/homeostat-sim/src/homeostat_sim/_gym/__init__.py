"""Plants as Gymnasium environments."""
