//! The risk desk's pages, rendered on the server. They work without the script, which adds only shortcuts.

mod frame;
mod pages;

pub use pages::routes;
