"""The simulation study: each method's accuracy on samples whose K is known."""
