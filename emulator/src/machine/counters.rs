//! Counts of memory sectors and bank conflicts for each assembly line.

use crate::LineStatistics;

const SECTOR_BYTES: u64 = 32;
const BANK_BYTES: u64 = 4;
const MAX_BANKS: usize = 64;

pub(crate) struct Counters {
    /// Indexed by line. Empty when the launch wants no counts.
    lines: Vec<LineStatistics>,
    scratch: Vec<u64>,
}

impl Counters {
    pub(super) fn new(enabled: bool, lines: usize) -> Self {
        let lines = (0..=lines as u32).filter(|_| enabled).map(|line| LineStatistics {
            line,
            ..Default::default()
        });
        Self {
            lines: lines.collect(),
            scratch: Vec::new(),
        }
    }

    pub(super) fn into_lines(mut self) -> Vec<LineStatistics> {
        self.lines.retain(|line| line.global_requests + line.shared_passes > 0);
        self.lines
    }

    /// Counts one warp's request for `size` bytes of global memory at each of its active lanes' addresses.
    pub(crate) fn global(&mut self, line: u32, addresses: impl Iterator<Item = u64>, size: usize) {
        let Some(statistics) = self.lines.get_mut(line as usize) else {
            return;
        };
        let addresses = distinct(&mut self.scratch, addresses);
        let mut next_uncounted = 0;
        for &address in addresses {
            let end = address.saturating_add(size as u64).div_ceil(SECTOR_BYTES);
            statistics.sectors += end - next_uncounted.max(address / SECTOR_BYTES);
            next_uncounted = end;
        }
        statistics.global_requests += u64::from(!addresses.is_empty());
        statistics.ideal_sectors += ((addresses.len() * size) as u64).div_ceil(SECTOR_BYTES);
    }

    /// Counts one pass through `banks` banks: `size` bytes at each address of the lanes that the hardware serves
    /// together. Lanes that want the same word share it.
    pub(crate) fn shared(&mut self, line: u32, addresses: impl Iterator<Item = u32>, size: usize, banks: usize) {
        let Some(statistics) = self.lines.get_mut(line as usize) else {
            return;
        };
        let words = |address: u64| address / BANK_BYTES..(address + size as u64).div_ceil(BANK_BYTES);
        let mut depths = [0u64; MAX_BANKS];
        for &word in distinct(&mut self.scratch, addresses.map(u64::from).flat_map(words)) {
            depths[word as usize % banks] += 1;
        }
        if let Some(deepest @ 1..) = depths.into_iter().max() {
            statistics.shared_passes += 1;
            statistics.bank_conflicts += deepest - 1;
        }
    }
}

fn distinct(scratch: &mut Vec<u64>, values: impl Iterator<Item = u64>) -> &[u64] {
    scratch.clear();
    scratch.extend(values);
    scratch.sort_unstable();
    scratch.dedup();
    scratch
}
