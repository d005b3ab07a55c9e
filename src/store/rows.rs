//! Rows of numbers, packed a block at a time into columns.

use std::array;
use std::marker::PhantomData;
use std::ops::Range;

use super::Column;
use crate::work::parallel;

const BLOCK: usize = 512;
/// Enough to be worth a thread, and few enough to stay in the caches.
const BLOCKS_A_TURN: usize = 32;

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

    #[inline]
    pub fn get(&self, index: usize) -> Option<T> {
        match self.blocks.get(index / BLOCK) {
            Some(block) => Some(unpack(block, index % BLOCK)),
            None => self.loose.get(index - self.blocks.len() * BLOCK).copied().map(T::from_fields),
        }
    }

    /// Calls `visit` with each of these indices and its row. This is inlined, and so unpacks only
    /// the fields that `visit` reads.
    #[inline(always)]
    pub fn for_each_among(&self, indices: Range<usize>, mut visit: impl FnMut(usize, T)) {
        let (tail, end) = (pack(&self.loose), indices.end.min(self.len()));
        for (first, block) in (0..).step_by(BLOCK).zip(self.blocks.iter().chain([&tail])) {
            for index in indices.start.max(first)..end.min(first + BLOCK) {
                visit(index, unpack(block, index - first));
            }
        }
    }

    /// The rows that `convert` makes of these, many at a time and in order. It may change only the
    /// fields `changed`, since the other columns are taken over as they are. Meanwhile another thread
    /// packs the rows before, and has `prepare` look at those that come next.
    #[inline]
    pub fn map<U: Row<N> + Send, P: Send>(
        mut self,
        changed: Range<usize>,
        prepare: impl Fn(&[T]) -> P + Sync,
        mut convert: impl FnMut(&[T], P) -> Vec<U>,
    ) -> Rows<U, N>
    where
        T: Send,
    {
        let read = |blocks: &[[Column; N]]| {
            let mut rows = Vec::with_capacity(blocks.len() * BLOCK);
            for block in blocks {
                rows.extend((0..BLOCK).map(|index| unpack::<T, N>(block, index)));
            }
            (prepare(&rows), rows)
        };
        let write = |(blocks, rows): (&mut [[Column; N]], Vec<U>)| {
            for (block, rows) in blocks.iter_mut().zip(rows.chunks(BLOCK)) {
                let rows = Vec::from_iter(rows.iter().map(U::fields));
                for field in changed.clone() {
                    block[field] = Column::pack(rows.iter().map(|row| row[field]));
                }
            }
        };
        let mut turns = self.blocks.chunks_mut(BLOCKS_A_TURN).map(|blocks| (read(blocks), blocks));
        let (mut next, mut done) = (turns.next(), None);
        while let Some(((prepared, rows), blocks)) = next {
            let beside = || {
                done.take().into_iter().for_each(write);
                turns.next()
            };
            let converted;
            (converted, next) = parallel::join(|| convert(&rows, prepared), beside);
            done = Some((blocks, converted));
        }
        done.into_iter().for_each(write);
        let loose = Vec::from_iter(self.loose.into_iter().map(T::from_fields));
        self.loose = convert(&loose, prepare(&loose)).iter().map(U::fields).collect();
        Rows { blocks: self.blocks, loose: self.loose, row: PhantomData }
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
            let (store, mut visited) = (collect(rows.clone()), Vec::new());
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
        let scale = |rows: &[[u64; 3]]| Vec::from_iter(rows.iter().map(|row| 1000 * row[1]));
        let store = collect((0..len).map(|n| [n, n, n * n])).map(1..2, scale, |rows, scaled| {
            rows.iter().zip(scaled).map(|(&[a, _, c], b)| [a, b, c]).collect()
        });
        assert!((0..).map_while(|index| store.get(index)).eq((0..len).map(|n| [
            n,
            1000 * n,
            n * n
        ])));
    }
}
