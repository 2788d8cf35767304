//! Scene visibility, its wire format and profiles.

mod capacity;
mod model;
mod profile;
mod rows;
mod vectors;
mod world;
