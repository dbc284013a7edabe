"""Tables: reading them, typing their columns and binding them to a model's inputs."""
