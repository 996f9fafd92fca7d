"""What the command line does. Its arguments are in `ci_plugins_command`."""
