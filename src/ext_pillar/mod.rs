//! The chain of plugins that runs after the classes.
