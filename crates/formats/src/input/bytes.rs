//! A file's content, whether or not it has been through gzip.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use wavetap_model::{At, Result};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const BUFFER_BYTES: usize = 128 << 10;

pub type Bytes = BufReader<Box<dyn Read + Send>>;

pub fn bytes(path: &Path) -> Result<Bytes> {
    let mut file = BufReader::new(File::open(path).at(path)?);
    let content: Box<dyn Read + Send> = match file.fill_buf().at(path)?.starts_with(GZIP_MAGIC) {
        true => Box::new(MultiGzDecoder::new(file)),
        false => Box::new(file),
    };
    Ok(BufReader::with_capacity(BUFFER_BYTES, content))
}

/// Enough of the start to tell one format from another.
pub fn head(path: &Path) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    bytes(path)?.take(16 << 10).read_to_end(&mut head).at(path)?;
    Ok(head)
}
