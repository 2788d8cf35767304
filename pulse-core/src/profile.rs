//! What a player looks like.
