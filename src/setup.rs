//! `scoregate init`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use scoregate_model::with_nearest_name;
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use crate::config::DEFAULT_FILE;
use crate::output::{Outcome, say};

#[derive(clap::Args)]
pub(crate) struct InitArgs {
    /// Where to write it
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_FILE)]
    config: PathBuf,
}

pub(crate) fn init(InitArgs { config }: &InitArgs) -> Result<Outcome> {
    let path = config.display();
    std::fs::File::create_new(config)
        .and_then(|mut file| file.write_all(include_bytes!("scoregate.toml")))
        .with_context(|| format!("cannot write {path}"))?;
    say(format!("Wrote {path}. Edit it, and then run: scoregate serve -c {path}"))?;
    Ok(Outcome::Same)
}

/// Reads an argument as the configuration would.
pub(crate) fn named<T: for<'de> Deserialize<'de>>(text: &str) -> Result<T, String> {
    T::deserialize(StrDeserializer::<Error>::new(text)).map_err(|error| with_nearest_name(&error.to_string()))
}
