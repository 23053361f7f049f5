//! Standard input that may never end, as a queue's consumer gives it.

use std::io::{self, Cursor, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

/// A file that is piped in is whole well within these, and is then checked before any of it is sent.
const START_TIME_MAX: Duration = Duration::from_secs(1);
const START_BYTES_MAX: usize = 64 << 20;

pub(super) struct Pipe {
    chunks: Receiver<io::Result<Vec<u8>>>,
    unread: Cursor<Vec<u8>>,
}

impl Pipe {
    pub(super) fn of(mut source: impl Read + Send + 'static) -> Self {
        let (sender, chunks) = mpsc::sync_channel(16);
        std::thread::spawn(move || {
            let mut buffer = vec![0; 64 << 10];
            while let chunk @ (Ok(1..) | Err(_)) = source.read(&mut buffer) {
                if sender.send(chunk.map(|count| buffer[..count].to_vec())).is_err() {
                    break;
                }
            }
        });
        Self { chunks, unread: Cursor::default() }
    }

    /// Waits for more, and gives the whole lines that have come a moment later. None if it has ended by then.
    /// They are all still to be read.
    pub(super) fn start(&mut self) -> io::Result<Option<&[u8]>> {
        let Ok(first) = self.chunks.recv() else { return Ok(None) };
        let (start, until) = (self.unread.get_mut(), Instant::now() + START_TIME_MAX);
        start.extend(first?);
        while start.len() < START_BYTES_MAX {
            match until.checked_duration_since(Instant::now()).map(|left| self.chunks.recv_timeout(left)) {
                Some(Ok(chunk)) => start.extend(chunk?),
                Some(Err(RecvTimeoutError::Disconnected)) => return Ok(None),
                None | Some(Err(RecvTimeoutError::Timeout)) => break,
            }
        }
        Ok(Some(&start[..memchr::memrchr(b'\n', start).map_or(0, |end| end + 1)]))
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.position() == self.unread.get_ref().len() as u64 {
            self.unread = Cursor::new(self.chunks.recv().unwrap_or(Ok(Vec::new()))?);
        }
        self.unread.read(buffer)
    }
}
