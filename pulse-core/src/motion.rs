//! Smooth poses for remote avatars.
