"""The public functions and the model. `bigembed` exports them."""
