//! Reports on a tree, as clients of the resolver.
