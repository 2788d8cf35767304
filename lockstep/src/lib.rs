//! Frame lockstep over TCP for CAVEs, video walls and other render clusters.
