//! Feeds a parser valid input with a few changes. `FUZZ_CASES` and `FUZZ_SEED` make a longer or another run.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Pieces that parsers treat specially, with bars between them.
const PIECES: &[u8] = b"9223372036854775807|-9223372036854775808|99999999999999999999999999999999999999999|9999|0000|-|+|.|,|;|\
    \t|\"|\r|\n| |/|:|T|Z|e308|e-40|E99999999999|0|\xc3\xa9|\xe2\x80\xaf|\xef\xbb\xbf|\xff|\0|{|]|null|PM|\
    \xd3\x7f\xff\xff\xff\xff\xff\xff\xff|\xd3\x80\0\0\0\0\0\0\0|\xcf\xff\xff\xff\xff\xff\xff\xff\xff|\xdd\xff\xff\xff\xff|\x95|\xc0";

pub fn fuzz(samples: &[impl AsRef<[u8]>], check: impl Fn(&[u8])) {
    let samples: Vec<_> = samples.iter().map(|sample| sample.as_ref().to_vec()).collect();
    let pieces: Vec<_> = PIECES.split(|&byte| byte == b'|').map(<[u8]>::to_vec).collect();
    let piece = prop_oneof![3 => select(pieces), 1 => vec(any::<u8>(), 0..3)];
    let changed = (select(samples), vec((any::<Index>(), select(&[0, 0, 1, 1, 2, 4, 9][..]), piece), 0..4))
        .prop_map(|(mut bytes, changes)| {
            for (at, cut, piece) in changes {
                let at = at.index(bytes.len() + 1);
                bytes.splice(at..bytes.len().min(at + cut), piece);
            }
            bytes
        });
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (cases, seed) = (setting("FUZZ_CASES", 2_000), RngSeed::Fixed(setting("FUZZ_SEED", 1).into()));
    let outcome =
        TestRunner::new(Config { cases, rng_seed: seed, failure_persistence: None, ..Config::default() })
            .run(&changed, |bytes| {
                check(&bytes);
                Ok(())
            });
    if let Err(proptest::test_runner::TestError::Fail(reason, bytes)) = &outcome {
        panic!("{reason} on {}", bytes.escape_ascii());
    }
    outcome.unwrap();
}
