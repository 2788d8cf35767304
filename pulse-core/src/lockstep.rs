//! Frame lockstep for a render cluster.
