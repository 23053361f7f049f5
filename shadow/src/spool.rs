//! Records that are added and then read in any order. Once they are many, they go to a temporary file.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Mutex;

const IN_MEMORY_MAX: usize = if cfg!(test) { 1 << 20 } else { 40 << 20 };
/// Each record takes a whole number of these, so that its place fits 32 bits.
const UNIT: usize = 8;
const LENGTH_BYTES: usize = size_of::<u32>();
/// Most are shorter, so one read does.
const READ_AHEAD: usize = 64;

#[derive(Default)]
pub(crate) struct Spool {
    file: Option<Mutex<File>>,
    in_file: usize,
    newest: Vec<u8>,
    /// Why the records after those in the file stay in memory.
    pub(crate) failure: Option<io::Error>,
}

impl Spool {
    /// Returns its place.
    pub(crate) fn add(&mut self, record: &[u8]) -> u32 {
        if self.newest.len() >= IN_MEMORY_MAX && self.failure.is_none() {
            self.failure = self.write_out().err();
        }
        let place = (self.in_file + self.newest.len()) / UNIT;
        self.newest.extend((record.len() as u32).to_le_bytes());
        self.newest.extend_from_slice(record);
        self.newest.resize(self.newest.len().next_multiple_of(UNIT), 0);
        place as u32
    }

    fn write_out(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(Mutex::new(tempfile::tempfile()?)),
        };
        let file = file.get_mut().expect("no read panics");
        file.seek(SeekFrom::Start(self.in_file as u64))?;
        file.write_all(&self.newest)?;
        file.write_all(&[0; READ_AHEAD])?;
        self.in_file += self.newest.len();
        self.newest.clear();
        Ok(())
    }

    pub(crate) fn get(&self, place: u32) -> Cow<'_, [u8]> {
        let (start, end) = (place as usize * UNIT, |bytes: &[u8]| {
            LENGTH_BYTES + u32::from_le_bytes(std::array::from_fn(|index| bytes[index])) as usize
        });
        let Some(file) = self.file.as_ref().filter(|_| start < self.in_file) else {
            let bytes = &self.newest[start - self.in_file..];
            return bytes[LENGTH_BYTES..end(bytes)].into();
        };
        let read = || {
            let (mut file, mut bytes) = (file.lock().expect("no read panics"), vec![0; READ_AHEAD]);
            file.seek(SeekFrom::Start(start as u64))?;
            file.read_exact(&mut bytes)?;
            bytes.resize(end(&bytes), 0);
            file.read_exact(bytes.get_mut(READ_AHEAD..).unwrap_or_default())?;
            bytes.drain(..LENGTH_BYTES);
            io::Result::Ok(bytes)
        };
        read().expect("what this process wrote to a file of its own can be read").into()
    }
}

#[test]
fn records_of_any_length_come_back_from_the_file_and_from_memory() {
    let (mut spool, record) = (Spool::default(), |number: usize| {
        vec![number as u8; if number == 7 { 70_000 } else { number % 200 }]
    });
    let places: Vec<_> = (0..25_000).map(|number| spool.add(&record(number))).collect();
    assert!(spool.in_file > 2 * IN_MEMORY_MAX && !spool.newest.is_empty());
    assert!(places.into_iter().enumerate().rev().all(|(number, place)| spool.get(place) == record(number)));
}
