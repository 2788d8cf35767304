//! Flags, environment and deeplinks, resolved into settings.
