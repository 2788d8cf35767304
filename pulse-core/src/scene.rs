//! Which players a scene sees.
