//! Cuts one lane's pages into chunks of equal size.

use std::mem;

use crate::Error;

/// For the pages of all lanes that wait to be packed.
pub const MOST_WAITING: u64 = 32 << 20;
/// This is one block of zstd, and larger chunks pack little better.
pub const USUAL_CHUNK: u64 = 128 << 10;

/// Holds less than a chunk.
#[derive(Default)]
pub struct Gatherer(Vec<u8>);

impl Gatherer {
    /// Gives each chunk that `pages` complete to `take`. A chunk is as many sub-buffers of
    /// `page_size` as fit `most` bytes, and at least one.
    pub fn add(
        &mut self,
        mut pages: &[u8],
        (page_size, most): (usize, usize),
        mut take: impl FnMut(&[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let size = (most / page_size).max(1) * page_size;
        while let Some((fitting, rest)) = pages.split_at_checked(size - self.0.len()) {
            if self.0.is_empty() {
                take(fitting)?;
            } else {
                self.0.extend_from_slice(fitting);
                let taken = take(&self.0);
                self.0.clear();
                taken?;
            }
            pages = rest;
        }
        self.0.extend_from_slice(pages);
        Ok(())
    }

    /// Gives what waits, if anything does, to `take`. An idle lane then holds no memory.
    pub fn flush(&mut self, take: impl FnOnce(&[u8]) -> Result<(), Error>) -> Result<(), Error> {
        if self.0.is_empty() { Ok(()) } else { take(&mem::take(&mut self.0)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_are_whole_pages_in_order_however_they_come() {
        let (mut gatherer, mut chunks) = (Gatherer::default(), Vec::new());
        let mut take = |chunk: &[u8]| {
            chunks.push(String::from_utf8_lossy(chunk).into_owned());
            Ok(())
        };
        for pages in ["aa", "bbccddeeff", "", "gg"] {
            gatherer.add(pages.as_bytes(), (2, 5), &mut take).unwrap();
        }
        gatherer.flush(&mut take).unwrap();
        gatherer.flush(&mut take).unwrap();
        gatherer.add(b"hhii", (2, 1), &mut take).unwrap();
        assert_eq!(chunks, ["aabb", "ccdd", "eeff", "gg", "hh", "ii"]);
    }
}
