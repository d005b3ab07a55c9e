//! Rows of numbers, packed a block at a time into columns.

use std::array;
use std::marker::PhantomData;
use std::ops::Range;

use super::Column;
use crate::work::parallel;

const BLOCK: usize = 512;
/// Enough to be worth handing over, and few enough to stay in the caches.
const BLOCKS_A_TURN: usize = 16;

/// A value that is `N` numbers.
pub trait Row<const N: usize>: Copy {
    fn fields(&self) -> [u64; N];
    fn from_fields(fields: [u64; N]) -> Self;
}

#[derive(Clone, Debug)]
pub struct Rows<T, const N: usize> {
    blocks: Vec<[Column; N]>,
    /// The rows that do not fill a block yet.
    loose: Vec<[u64; N]>,
    row: PhantomData<T>,
}

/// Rows that take no more, of which several can be joined without a copy.
#[derive(Debug)]
pub struct Sealed<T, const N: usize> {
    blocks: Vec<[Column; N]>,
    /// The indices of each of the joined parts, and its first block. Its last may be short.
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
        self.loose.push(row.fields());
        if self.loose.len() == BLOCK {
            self.blocks.push(pack(&self.loose));
            self.loose.clear();
        }
    }

    pub fn len(&self) -> usize {
        self.blocks.len() * BLOCK + self.loose.len()
    }

    pub fn seal(mut self) -> Sealed<T, N> {
        let parts = vec![(0..self.len(), 0)];
        self.blocks.extend((!self.loose.is_empty()).then(|| pack(&self.loose)));
        Sealed { blocks: self.blocks, parts, row: PhantomData }
    }

    /// Changes `M` fields of each row, from `first` on, and takes the other columns over as they are.
    ///
    /// `quick` gives the new columns of a block, on any thread, and something for `note`. For a row
    /// in which it leaves a value [`OPEN`], `careful` is asked, with the index and in order.
    #[inline]
    pub fn map<U, S: Send, const M: usize>(
        self,
        first: usize,
        quick: impl Fn(Block<T, N>) -> ([Vec<u32>; M], S) + Sync,
        mut careful: impl FnMut(usize, T, [u32; M]) -> [u32; M],
        mut note: impl FnMut(S),
    ) -> Sealed<U, N> {
        let (len, Sealed { mut blocks, parts, .. }) = (self.len(), self.seal());
        let write = |block: &mut [Column; N], field: usize, values: &[u32]| {
            block[first + field].replace(values.iter().map(|&value| value.into()));
        };
        parallel::in_order(
            blocks.chunks_mut(BLOCKS_A_TURN).enumerate(),
            |(turn, blocks)| {
                let starts = (turn * BLOCKS_A_TURN * BLOCK..).step_by(BLOCK);
                Vec::from_iter(starts.zip(blocks).map(|(start, columns)| {
                    let indices = start..len.min(start + BLOCK);
                    let (values, said) = quick(Block { columns, indices, row: PhantomData });
                    let mut open = Vec::new();
                    for values in values
                        .iter()
                        .filter(|it| it.iter().fold(false, |any, &it| any | (it == OPEN)))
                    {
                        let indices = (0..values.len()).filter(|&index| values[index] == OPEN);
                        open.extend(
                            indices.map(|index| (index, unpack::<T, N>(columns, index).fields())),
                        );
                    }
                    open.sort_by_key(|&(index, _)| index);
                    open.dedup_by_key(|&mut (index, _)| index);
                    if open.is_empty() {
                        (0..M).for_each(|field| write(columns, field, &values[field]));
                    }
                    (said, (!open.is_empty()).then_some((start, columns, values, open)))
                }))
            },
            |blocks| {
                for (said, unfinished) in blocks {
                    note(said);
                    let Some((start, columns, mut values, open)) = unfinished else { continue };
                    for (index, row) in open {
                        let known = values.each_ref().map(|values| values[index]);
                        let row = careful(start + index, T::from_fields(row), known);
                        (0..M).for_each(|field| values[field][index] = row[field]);
                    }
                    (0..M).for_each(|field| write(columns, field, &values[field]));
                }
            },
        );
        Sealed { blocks, parts, row: PhantomData }
    }
}

/// A value that [`Rows::map`] still has to ask for.
pub const OPEN: u32 = u32::MAX;

/// Neighbouring rows.
pub struct Block<'a, T, const N: usize> {
    columns: &'a [Column; N],
    pub indices: Range<usize>,
    row: PhantomData<T>,
}

impl<T: Row<N>, const N: usize> Block<'_, T, N> {
    /// What `read` makes of each row. This is inlined, and so unpacks only the fields that it reads.
    #[inline(always)]
    pub fn read<R>(&self, read: impl Fn(T) -> R) -> Vec<R> {
        let columns = self.columns;
        Vec::from_iter((0..self.indices.len()).map(move |index| read(unpack(columns, index))))
    }
}

impl<T: Row<N>, const N: usize> Sealed<T, N> {
    pub fn append(&mut self, other: Self) {
        let (len, blocks) = (self.len(), self.blocks.len());
        let behind =
            |(part, block): (Range<_>, _)| (len + part.start..len + part.end, blocks + block);
        self.parts.extend(other.parts.into_iter().map(behind));
        self.blocks.extend(other.blocks);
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

    /// Calls `visit` with each of these indices and its row. This is inlined, and so unpacks only
    /// the fields that `visit` reads.
    #[inline(always)]
    pub fn for_each_among(&self, indices: Range<usize>, mut visit: impl FnMut(usize, T)) {
        for (first, within, block) in self.blocks_among(indices) {
            for index in within {
                visit(index, unpack(block, index - first));
            }
        }
    }

    /// The values of `field` at these indices lie between those two, inclusively.
    pub fn bounds(&self, field: usize, indices: Range<usize>) -> (u64, u64) {
        let bounds = self.blocks_among(indices).map(|(.., block)| block[field].bounds());
        bounds.fold((u64::MAX, 0), |all, own| (all.0.min(own.0), all.1.max(own.1)))
    }

    /// Each block that has some of `indices`, with the index of its first row and those that it has.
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
                (part.start + skipped * BLOCK..end).step_by(BLOCK).filter(move |_| start < end);
            let stretch = move |(first, block): (usize, _)| {
                (first, start.max(first)..end.min(first + BLOCK), block)
            };
            firsts.zip(&self.blocks[block + skipped..]).map(stretch)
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
        Self { blocks: Vec::new(), loose: Vec::new(), row: PhantomData }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
            let (mut store, mut visited) = (Sealed::default(), Vec::new());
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
    fn mapping_leaves_the_other_fields() {
        let len = (3 * BLOCKS_A_TURN * BLOCK + 700) as u64;
        let (mut asked, mut counted) = (Vec::new(), 0);
        let quick = |block: Block<[u64; 3], 3>| {
            (
                [block.read(|[_, b, _]| if b % 3000 == 7 { OPEN } else { 10 * b as u32 })],
                block.indices.len(),
            )
        };
        let careful = |index, [_, b, _]: [u64; 3], _| {
            asked.push(index as u64);
            [10 * b as u32]
        };
        let store: Sealed<[u64; 3], 3> =
            collect((0..len).map(|n| [n, n, n * n]))
                .map(1, quick, careful, |n| counted += n as u64);
        let expected = (0..len).map(|n| [n, 10 * n, n * n]);
        assert!((0..).map_while(|index| store.get(index)).eq(expected));
        assert!(counted == len && asked.into_iter().eq((7..len).step_by(3000)));
    }
}
