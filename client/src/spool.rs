//! Keeps results in a folder until a gateway has them.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::Serialize;
use serde_json::value::RawValue;

use crate::{BYTES_A_REQUEST, Client, Error, Outcome, RESULTS_A_REQUEST};

/// Each result is a file, named so that they sort in the order in which they were added. One that the gateway
/// refuses is renamed to end in `.refused`. Its calls block on the disk.
pub struct Spool {
    client: Client,
    folder: PathBuf,
    last_time: AtomicU64,
}

/// Another process may have sent the same file.
fn unless_gone<T>(outcome: io::Result<T>) -> Result<Option<T>, Error> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some).map_err(Error::spool),
    }
}

fn write_whole(path: &Path, json: &[u8]) -> io::Result<()> {
    let unfinished = path.with_extension("tmp");
    let mut file = File::create(&unfinished)?;
    file.write_all(json).and_then(|()| file.sync_all())?;
    fs::rename(unfinished, path)?;
    // Windows cannot open a folder.
    if let (true, Some(folder)) = (cfg!(unix), path.parent()) {
        File::open(folder)?.sync_all()
    } else {
        Ok(())
    }
}

impl Spool {
    pub fn open(client: Client, folder: impl Into<PathBuf>) -> Result<Self, Error> {
        let folder = folder.into();
        fs::create_dir_all(&folder).map_err(Error::spool)?;
        Ok(Self { client, folder, last_time: AtomicU64::new(0) })
    }

    /// Once this returns, the result outlasts a crash.
    pub fn add(&self, result: &impl Serialize) -> Result<(), Error> {
        let json = serde_json::to_vec(result).map_err(Error::unsendable)?;
        if json.len() > BYTES_A_REQUEST {
            return Err(Error::unsendable("a result is over 4 MiB"));
        }
        self.last_time.fetch_max(
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64,
            Relaxed,
        );
        let name = format!("{:020}-{}.json", self.last_time.fetch_add(1, Relaxed), std::process::id());
        write_whole(&self.folder.join(name), &json).map_err(Error::spool)
    }

    /// Sends all that is in the folder, and tells of each result before its file goes. After an error the rest stay.
    pub async fn flush(&self, mut tell: impl FnMut(Outcome)) -> Result<(), Error> {
        let entries =
            fs::read_dir(&self.folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<_> = entries.map_err(Error::spool)?;
        paths.retain(|path| path.extension().is_some_and(|end| end == "json"));
        paths.sort();
        for paths in paths.chunks(RESULTS_A_REQUEST) {
            let (mut sent, mut results) = (Vec::new(), Vec::new());
            for path in paths {
                let Some(bytes) = unless_gone(fs::read(path))? else { continue };
                // A damaged file goes as null, and so is refused alone.
                results.push(serde_json::from_slice::<Box<RawValue>>(&bytes).unwrap_or_default());
                sent.push(path);
            }
            for (path, outcome) in sent.into_iter().zip(self.client.submit_all(&results).await?) {
                let is_recorded = outcome.is_ok();
                tell(outcome);
                unless_gone(if is_recorded {
                    fs::remove_file(path)
                } else {
                    fs::rename(path, path.with_extension("refused"))
                })?;
            }
        }
        Ok(())
    }
}
