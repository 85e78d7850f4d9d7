"""The git repository that the programs in a lane see in place of the user's."""
