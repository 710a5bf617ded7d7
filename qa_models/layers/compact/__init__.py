"""The layers of the bundled reader."""
