//! Scoregate over HTTP. Each folder is a room, and docs/architecture.md maps them.

mod api;
mod auth;
mod http;

pub use self::api::*;
pub use self::auth::*;
pub use self::http::*;
