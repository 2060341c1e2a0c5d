//! Commits that race, collide, lose replies or crash.

mod commits;
mod rebasing;
mod retries;
mod simulation;
mod strays;
mod upsets;
