//! Numbered lines with any ending, none of which can fill the memory.

use std::io;

use scoregate_model::limits;

use super::input::Text;

pub(super) const ROW_BYTES_MAX: usize = limits::BODY_BYTES;

pub(super) struct Line {
    pub(super) number: u64,
    /// With its ending, which the last line is given if it has none. None if it is past the limit.
    pub(super) bytes: Option<Vec<u8>>,
}

pub(super) fn too_long() -> String {
    format!("is longer than the limit of {ROW_BYTES_MAX} bytes")
}

/// Blank, or the code fence around something pasted.
pub(super) fn is_empty(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    line.is_empty() || line.strip_prefix(b"```").is_some_and(|word| word.iter().all(u8::is_ascii_alphabetic))
}

pub(super) struct Lines {
    text: Text,
    count: u64,
}

impl Lines {
    pub(super) fn new(text: Text) -> Self {
        Self { text, count: 0 }
    }

    pub(super) fn read(&mut self) -> io::Result<Option<Line>> {
        let (mut bytes, mut length) = (Vec::new(), 0);
        let ending = loop {
            let buffer = self.text.fill_buf()?;
            let end = memchr::memchr2(b'\r', b'\n', buffer).map(|end| (end, buffer[end]));
            let count = end.map_or(buffer.len(), |(end, _)| end);
            length += count;
            if length <= ROW_BYTES_MAX {
                bytes.extend_from_slice(&buffer[..count]);
            }
            self.text.consume(count + usize::from(end.is_some()));
            match end {
                Some((_, ending)) => break ending,
                None if length == 0 => return Ok(None),
                None if count == 0 => break b'\n',
                None => {}
            }
        };
        bytes.push(ending);
        if ending == b'\r' && self.text.fill_buf()?.starts_with(b"\n") {
            self.text.consume(1);
            bytes.push(b'\n');
        }
        // Files that were joined have a byte-order mark where each began.
        let marks = bytes.chunks(3).take_while(|start| *start == "\u{feff}".as_bytes()).count();
        bytes.drain(..3 * marks);
        self.count += 1;
        Ok(Some(Line { number: self.count, bytes: (length <= ROW_BYTES_MAX).then_some(bytes) }))
    }
}
