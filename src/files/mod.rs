//! Reads a user's file of results, for `replay` and `import`.

mod columns;
mod durations;
mod error;
mod flags;
mod header;
mod ids;
mod input;
mod json;
mod lines;
pub(crate) mod numbers;
mod pipe;
mod record;
mod rows;
mod sheet;
mod times;
mod values;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use scoregate_engine::ReplayedRow as Row;
use scoregate_model::{ResultId, Submission};

use self::error::{FileError, RowFault};
pub(crate) use self::flags::{ReadingArgs, pair};
use self::input::Input;
use self::pipe::Pipe;
use self::rows::Contents;

const LOOKUPS_AT_ONCE: usize = 16;

/// What reading a file needs to know of the game that it is for.
#[derive(Clone)]
pub(crate) struct Destination {
    pub(crate) stats: BTreeSet<String>,
    /// Of the boards that have periods.
    pub(crate) zones: BTreeSet<String>,
}

pub(crate) struct ResultFile {
    pub(crate) name: String,
    /// It moves as the rows are read.
    pub(crate) bar: ProgressBar,
    contents: Arc<Contents>,
    /// All of a stream, of which `contents` is only the start.
    stream: Option<Pipe>,
}

impl ResultFile {
    pub(crate) fn open(path: &Path, flags: ReadingArgs, game: &Destination) -> Result<Self> {
        let name = path.display().to_string();
        Self::of(Input::open(path).with_context(|| format!("cannot read {name}"))?, name, flags, game)
    }

    /// Standard input, whose rows are read as they come if it stays open and they have ids.
    pub(crate) fn follow(flags: ReadingArgs, game: &Destination) -> Result<Self> {
        const HEADER_BYTES_MAX: usize = 1 << 20;
        let (mut pipe, name) = (Pipe::of(std::io::stdin()), String::from("-"));
        while let Some(start) = pipe.start()? {
            let open = |text: &[u8]| {
                let input = Input::piped(std::io::Cursor::new(text.to_vec()))?;
                Contents::open(input.clone(), flags.clone(), game)
                    .map(|contents| contents.can_stream().then_some(input))
            };
            // One object whose keys clash with the others' must cost only itself.
            let mut objects = start
                .split_inclusive(|&byte| byte == b'\n')
                .take(100)
                .take_while(|line| !line.starts_with(b"["))
                .filter(|line| line.starts_with(b"{"));
            let length = start.len();
            match open(start)
                .or_else(|error| objects.find_map(|line| open(line).ok()?).map(Some).ok_or(error))
            {
                Ok(Some(input)) => {
                    return Ok(Self { stream: Some(pipe), ..Self::of(input, name, flags, game)? });
                }
                Err(FileError::Empty) => continue,
                Err(error) if length < HEADER_BYTES_MAX => {
                    eprintln!("note: nothing can be sent yet: {error}")
                }
                _ => {
                    eprintln!(
                        "note: only lines with an id are sent as they come, so these are sent once the input ends"
                    );
                    break;
                }
            }
        }
        Self::of(Input::piped(pipe)?, name, flags, game)
    }

    pub(crate) fn is_stream(&self) -> bool {
        self.stream.is_some()
    }

    fn of(input: Input, name: String, flags: ReadingArgs, game: &Destination) -> Result<Self> {
        let (bar, template) = match input.length() {
            Some(bytes) => {
                (ProgressBar::new(bytes), "{msg} {wide_bar} {percent}% of {total_bytes}, {eta} left")
            }
            None => (ProgressBar::no_length(), "{msg} {spinner} {bytes}"),
        };
        let bar = bar.with_style(ProgressStyle::with_template(template)?).with_message("Reading");
        let contents = Contents::open(input.moving(bar.clone()), flags, game).context(name.clone())?;
        contents.notices().iter().for_each(|notice| bar.suspend(|| eprintln!("note: {notice}")));
        Ok(Self { name, bar, contents: Arc::new(contents), stream: None })
    }

    /// A stream's can be read only once.
    pub(crate) fn rows(&mut self, doing: &'static str) -> Result<impl Iterator<Item = Result<Row>> + use<>> {
        let (name, contents) = (self.name.clone(), self.contents.clone());
        let is_history_stream = self.is_stream() && !contents.flags.is_live;
        self.bar.set_message(doing);
        let rows = match self.stream.take() {
            Some(pipe) => contents.rows_of(input::text_of(self.bar.wrap_read(pipe))?),
            None => contents.rows().context(name.clone())?,
        };
        Ok(rows.map(move |row| {
            let (line, result) = row.with_context(|| name.clone())?;
            // Its whole numbers would go on being recorded at another scale.
            if let (true, Err(RowFault::Unscaled(fault))) = (is_history_stream, &result) {
                bail!("stopped at line {line}, and those before it were sent: {fault}");
            }
            Ok(Row { line, result: result.map_err(RowFault::into_field) })
        }))
    }

    /// Whether reading it into the same ledger again takes `--again`.
    pub(crate) fn repeats_are_in_doubt(&self) -> bool {
        self.contents.columns.rows_are_anonymous() && self.contents.flags.source.is_none()
    }

    /// Stops a file before any of it is in a ledger that is kept, if a second run could not put it right.
    pub(crate) async fn vet(&self, is_recorded: impl AsyncFn(&ResultId) -> Result<bool>) -> Result<()> {
        self.bar.set_message("Checking");
        let must_be_new = self.repeats_are_in_doubt() && !self.contents.flags.again;
        let check = async |row: Result<(u64, Result<Submission, RowFault>), FileError>| {
            // Reading never waits, so Ctrl-C would go unheard.
            tokio::task::consume_budget().await;
            match row? {
                (line, Ok(result)) if must_be_new && ids::is_first_of_its_kind(&result.id) => {
                    ensure!(!is_recorded(&result.id).await?, FileError::SeenBefore { line })
                }
                (line, Err(RowFault::Unscaled(fault))) if !self.contents.flags.is_live => {
                    bail!(FileError::Unscaled { line, fault })
                }
                _ => {}
            }
            Ok(())
        };
        let checked = stream::iter(self.contents.clone().rows()?)
            .map(check)
            .buffered(LOOKUPS_AT_ONCE)
            .try_collect()
            .await;
        checked.with_context(|| format!("nothing of {} was recorded", self.name))
    }
}
