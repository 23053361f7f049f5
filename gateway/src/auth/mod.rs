//! Who may call: keys, their roles, and sign-ins that stand for them. It knows nothing of HTTP.

mod keyring;
mod keys;
mod people;
mod sessions;
mod tokens;

pub(crate) use self::keyring::NewKey;
pub use self::keyring::{KeyState, KeyView, Keys};
pub use self::keys::{FileKeys, Key, KeySettings, Role, new_secret};
pub use self::people::{Person, SsoSettings};
pub use self::sessions::Sessions;
pub(crate) use self::tokens::{Token, TokenRates};
