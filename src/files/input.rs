//! A file or a pipe, as text that can be read from its start more than once.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use indicatif::ProgressBar;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

pub(super) type Text = Box<dyn BufRead + Send>;
type Bytes = Box<dyn Read + Send>;

#[derive(Clone)]
pub(super) struct Input {
    source: Arc<Mutex<Source>>,
    length: Option<u64>,
    position: u64,
    bar: ProgressBar,
}

struct Source {
    file: File,
    /// What is read from a pipe is kept in `file`.
    pipe: Option<Bytes>,
}

impl Input {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        if path == Path::new("-") {
            return Self::piped(io::stdin());
        }
        let file = File::open(path)?;
        match file.metadata()? {
            found if found.is_file() => Ok(Self::new(Source { file, pipe: None }, Some(found.len()))),
            _ => Self::piped(file),
        }
    }

    pub(super) fn piped(pipe: impl Read + Send + 'static) -> io::Result<Self> {
        Ok(Self::new(Source { file: tempfile::tempfile()?, pipe: Some(Box::new(pipe)) }, None))
    }

    fn new(source: Source, length: Option<u64>) -> Self {
        Self { source: Arc::new(Mutex::new(source)), length, position: 0, bar: ProgressBar::hidden() }
    }

    pub(super) fn moving(self, bar: ProgressBar) -> Self {
        Self { bar, ..self }
    }

    pub(super) fn length(&self) -> Option<u64> {
        self.length
    }

    pub(super) fn text(&self) -> io::Result<Text> {
        self.bar.reset();
        text_of(self.clone())
    }
}

pub(super) fn text_of(bytes: impl Read + Send + 'static) -> io::Result<Text> {
    let mut bytes = BufReader::new(bytes);
    let is_gzip = bytes.fill_buf()?.starts_with(GZIP_MAGIC);
    let bytes: Bytes =
        if is_gzip { Box::new(flate2::bufread::MultiGzDecoder::new(bytes)) } else { Box::new(bytes) };
    let text =
        encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    Ok(Box::new(BufReader::new(text)))
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Source { file, pipe } = &mut *self.source.lock().expect("no reader panics");
        file.seek(SeekFrom::Start(self.position))?;
        let mut count = file.read(buffer)?;
        if let Some(open) = pipe.as_mut().filter(|_| count == 0 && !buffer.is_empty()) {
            count = open.read(buffer)?;
            file.write_all(&buffer[..count])?;
            // A terminal would wait for more after its end.
            pipe.take_if(|_| count == 0);
        }
        self.position += count as u64;
        self.bar.set_position(self.position);
        Ok(count)
    }
}
