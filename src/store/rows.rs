//! Tables of numbers. Each block of rows is packed into a column for each field.

use std::array;
use std::marker::PhantomData;
use std::ops::Range;

use super::{Column, Id};

/// The number of rows in a full block.
const BLOCK: usize = 512;

/// A value that can be stored as `N` numbers.
pub trait Row<const N: usize>: Copy {
    fn fields(&self) -> [u64; N];
    fn from_fields(fields: [u64; N]) -> Self;
}

/// A table that grows a row at a time.
#[derive(Clone, Debug)]
pub struct Rows<T, const N: usize> {
    blocks: Vec<[Column; N]>,
    /// The rows that do not fill a block yet.
    unpacked: Vec<[u64; N]>,
    row: PhantomData<T>,
}

/// A table that no longer grows. Several can be joined without copying their rows.
#[derive(Debug)]
pub struct Sealed<T, const N: usize> {
    blocks: Vec<[Column; N]>,
    /// For each joined table, its row indices and the index of its first block. A table's last
    /// block may be short.
    parts: Vec<(Range<usize>, usize)>,
    row: PhantomData<T>,
}

fn pack<const N: usize>(rows: &[[u64; N]]) -> [Column; N] {
    array::from_fn(|field| Column::pack(rows.iter().map(|row| row[field])))
}

#[inline(always)]
fn unpack<T: Row<N>, const N: usize>(block: &[Column; N], index: usize) -> T {
    let mut fields = [0; N];
    for field in 0..N {
        fields[field] = block[field].get(index);
    }
    T::from_fields(fields)
}

impl<T: Row<N>, const N: usize> Rows<T, N> {
    #[inline(always)]
    pub fn push(&mut self, row: T) {
        self.unpacked.push(row.fields());
        if self.unpacked.len() == BLOCK {
            self.blocks.push(pack(&self.unpacked));
            self.unpacked.clear();
        }
    }

    pub fn len(&self) -> usize {
        self.blocks.len() * BLOCK + self.unpacked.len()
    }

    pub fn seal(mut self) -> Sealed<T, N> {
        let parts = vec![(0..self.len(), 0)];
        self.blocks.extend((!self.unpacked.is_empty()).then(|| pack(&self.unpacked)));
        Sealed { blocks: self.blocks, parts, row: PhantomData }
    }
}

/// Up to [`BLOCK`] neighbouring rows.
pub struct Block<'a, T, const N: usize> {
    columns: &'a mut [Column; N],
    pub indices: Range<usize>,
    row: PhantomData<T>,
}

impl<T: Row<N>, const N: usize> Block<'_, T, N> {
    /// Maps the rows with `read`. This is inlined, so only the fields that `read` uses are unpacked.
    #[inline(always)]
    pub fn read<R>(&self, read: impl Fn(T) -> R) -> Vec<R> {
        let columns = &*self.columns;
        Vec::from_iter((0..self.indices.len()).map(move |index| read(unpack(columns, index))))
    }

    /// Returns the row at `index`, counted from the start of the block.
    #[inline]
    pub fn get(&self, index: usize) -> T {
        unpack(self.columns, index)
    }

    /// Replaces the column number `field` with one id for each row.
    #[inline]
    pub fn write<I: Id>(&mut self, field: usize, ids: &[I]) {
        self.columns[field].replace(ids.iter().map(|id| id.index() as u64));
    }
}

impl<T: Row<N>, const N: usize> Sealed<T, N> {
    pub fn append(&mut self, other: Self) {
        let len = self.len();
        let blocks = self.blocks.len();
        let shift =
            |(part, block): (Range<_>, _)| (len + part.start..len + part.end, blocks + block);
        self.parts.extend(other.parts.into_iter().map(shift));
        self.blocks.extend(other.blocks);
    }

    /// Returns the blocks, whose columns can be replaced.
    pub fn blocks_mut(&mut self) -> impl Iterator<Item = Block<'_, T, N>> {
        let ranges = self.parts.iter().flat_map(|(part, _)| {
            part.clone().step_by(BLOCK).map(|first| first..part.end.min(first + BLOCK))
        });
        let block = |(indices, columns)| Block { columns, indices, row: PhantomData };
        ranges.zip(&mut self.blocks).map(block)
    }

    /// Reads the same columns as rows of another type.
    pub fn cast<U>(self) -> Sealed<U, N> {
        Sealed { blocks: self.blocks, parts: self.parts, row: PhantomData }
    }

    pub fn len(&self) -> usize {
        self.parts.last().map_or(0, |(part, _)| part.end)
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<T> {
        let (part, block) = self.parts.iter().find(|(part, _)| index < part.end)?;
        let index = index - part.start;
        Some(unpack(&self.blocks[block + index / BLOCK], index % BLOCK))
    }

    /// Calls `visit` with each index and its row. This is inlined, so only the fields that `visit`
    /// uses are unpacked.
    #[inline(always)]
    pub fn for_each_among(&self, indices: Range<usize>, mut visit: impl FnMut(usize, T)) {
        for (first, within, block) in self.blocks_among(indices) {
            for index in within {
                visit(index, unpack(block, index - first));
            }
        }
    }

    /// Returns a lower and an upper bound of `field` at `indices`, without unpacking any row.
    pub fn bounds(&self, field: usize, indices: Range<usize>) -> (u64, u64) {
        let bounds = self.blocks_among(indices).map(|(.., block)| block[field].bounds());
        bounds.fold((u64::MAX, 0), |all, own| (all.0.min(own.0), all.1.max(own.1)))
    }

    /// For each block that overlaps `indices`, returns the index of its first row, the overlap and
    /// the block's columns.
    #[inline(always)]
    fn blocks_among(
        &self,
        indices: Range<usize>,
    ) -> impl Iterator<Item = (usize, Range<usize>, &[Column; N])> {
        self.parts.iter().flat_map(move |(part, block)| {
            let (start, end) =
                (indices.start.clamp(part.start, part.end), indices.end.min(part.end));
            let skipped = (start - part.start) / BLOCK;
            let firsts =
                (part.start + skipped * BLOCK..end).step_by(BLOCK).take_while(move |_| start < end);
            let clip = move |(first, block): (usize, _)| {
                (first, start.max(first)..end.min(first + BLOCK), block)
            };
            firsts.zip(&self.blocks[block + skipped..]).map(clip)
        })
    }
}

impl<T, const N: usize> Default for Sealed<T, N> {
    fn default() -> Self {
        Self { blocks: Vec::new(), parts: Vec::new(), row: PhantomData }
    }
}

impl<T, const N: usize> Default for Rows<T, N> {
    fn default() -> Self {
        Self { blocks: Vec::new(), unpacked: Vec::new(), row: PhantomData }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    crate::store::ids!(Tenfold);

    impl Row<3> for [u64; 3] {
        fn fields(&self) -> Self {
            *self
        }

        fn from_fields(fields: Self) -> Self {
            fields
        }
    }

    fn collect(rows: impl IntoIterator<Item = [u64; 3]>) -> Rows<[u64; 3], 3> {
        let mut store = Rows::default();
        rows.into_iter().for_each(|row| store.push(row));
        store
    }

    #[test]
    fn gives_back_exactly_what_was_pushed() {
        let mut random = fastrand::Rng::with_seed(1);
        for bits in [0, 1, 8, 9, 31, 32, 57, 64] {
            let mut field = || u64::MAX - random.u64(..).unbounded_shr(64 - bits);
            let rows: Vec<_> = (0..1300).map(|_| array::from_fn(|_| field())).collect();
            let mut store = Sealed::default();
            let mut visited = Vec::new();
            for part in [0..600, 600..600, 600..1112, 1112..1300] {
                store.append(collect(rows[part].iter().copied()).seal());
            }
            assert_eq!(Vec::from_iter((0..).map_while(|index| store.get(index))), rows);
            for indices in [0..700, 700..1100, 1100..2000] {
                store.for_each_among(indices, |index, row| visited.push((index, row)));
            }
            assert!(visited.into_iter().eq(rows.into_iter().enumerate()));
        }
    }

    #[test]
    fn a_field_takes_the_bytes_by_which_its_neighbours_differ() {
        let store = collect((0..512).map(|n| [(1 << 50) + n * 250_013, n * 977, 250_000]));
        assert_eq!(store.blocks[0].each_ref().map(Column::width), [4, 3, 0]);
    }

    #[test]
    fn replacing_a_column_leaves_the_others() {
        let mut store = collect((0..700).map(|n| [n, n, n * n])).seal();
        store.append(collect((700..1800).map(|n| [n, n, n * n])).seal());
        for mut block in store.blocks_mut() {
            assert_eq!(block.get(0)[0], block.indices.start as u64);
            block.write(1, &block.read(|[_, n, _]| Tenfold(10 * n as u32)));
        }
        let expected = (0..1800).map(|n| [n, 10 * n, n * n]);
        assert!((0..).map_while(|index| store.get(index)).eq(expected));
    }
}
