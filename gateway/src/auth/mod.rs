//! Who may call: keys, their roles, and sign-ins that stand for them. It knows nothing of HTTP.

mod keys;
mod sessions;

pub use self::keys::{Key, KeySettings, Keys, Role, new_secret};
pub use self::sessions::Sessions;
