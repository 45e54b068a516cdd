//! Appends to a vector from registers. A `Vec` keeps its length in memory, and must read it again after each byte
//! that it stores, which doubles the cost of writing short pieces.

/// The vector gets its new length when this is dropped.
pub(crate) struct Cursor<'a> {
    out: &'a mut Vec<u8>,
    /// In the vector's buffer, in which all before it is written.
    at: *mut u8,
    /// The address of the buffer's end.
    end: usize,
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub fn new(out: &'a mut Vec<u8>) -> Cursor<'a> {
        let (at, end) = spare(out);
        Cursor { out, at, end }
    }

    #[inline(always)]
    pub fn put<const N: usize>(&mut self, bytes: [u8; N]) {
        self.put_first(N, bytes);
    }

    /// Stores them all and keeps `count`, which beats copying an odd length.
    #[inline(always)]
    pub fn put_first<const N: usize>(&mut self, count: usize, bytes: [u8; N]) {
        assert!(count <= N);
        self.make_room(N);
        // SAFETY: the buffer has room for `N` bytes at `at`, and `at` moves past no more than those.
        unsafe {
            self.at.cast::<[u8; N]>().write(bytes);
            self.at = self.at.add(count);
        }
    }

    /// Writes the first `count` bytes of the middle between the two others.
    #[inline(always)]
    pub fn put_between<const N: usize>(&mut self, before: u8, (count, middle): (usize, [u8; N]), after: [u8; 2]) {
        assert!(count <= N);
        self.make_room(N + 3);
        // SAFETY: all three end within the room, and all is written up to where `at` moves.
        unsafe {
            self.at.write(before);
            self.at.add(1).cast::<[u8; N]>().write(middle);
            self.at.add(1 + count).cast::<[u8; 2]>().write(after);
            self.at = self.at.add(count + 3);
        }
    }

    /// Joins the first bytes of each piece, and keeps `total` bytes of that.
    #[inline(always)]
    pub fn put_joined<const N: usize>(&mut self, [a, b, c, d]: [(usize, [u8; N]); 4], total: usize) {
        self.make_room(4 * N);
        let mut length = 0;
        let mut put = |(count, bytes): (usize, [u8; N])| {
            // SAFETY: each piece before it has taken at most `N` bytes of the room.
            unsafe { self.at.add(length).cast::<[u8; N]>().write(bytes) };
            length += count.min(N);
        };
        // A loop would take the pieces through memory.
        put(a);
        put(b);
        put(c);
        put(d);
        // SAFETY: `length` bytes are written.
        self.at = unsafe { self.at.add(total.min(length)) };
    }

    #[inline(always)]
    fn make_room(&mut self, room: usize) {
        if self.at.addr() + room > self.end {
            self.lend(|out| grow(out, room));
        }
    }

    /// Lets `write` work on the vector itself.
    #[inline(always)]
    pub fn lend<T>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        self.commit();
        // If `write` panics, `at` may no longer be in the buffer.
        self.at = std::ptr::null_mut();
        let result = write(self.out);
        (self.at, self.end) = spare(self.out);
        result
    }

    #[inline(always)]
    fn commit(&mut self) {
        // SAFETY: `at` is in the buffer, and all before it is written.
        unsafe { self.out.set_len(self.at.addr() - self.out.as_ptr().addr()) }
    }
}

impl Drop for Cursor<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.at.is_null() {
            self.commit();
        }
    }
}

#[inline(always)]
fn spare(out: &mut Vec<u8>) -> (*mut u8, usize) {
    let start = out.as_mut_ptr();
    (start.wrapping_add(out.len()), start.addr() + out.capacity())
}

#[cold]
#[inline(never)]
fn grow(out: &mut Vec<u8>, room: usize) {
    out.reserve(room);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_follow_each_other_while_the_vector_grows() {
        let (mut out, mut expected) = (Vec::new(), Vec::new());
        let mut cursor = Cursor::new(&mut out);
        for count in (0..500).map(|number| number % 9) {
            cursor.put_first(count, *b"12345678");
            cursor.lend(|out| out.push(b'|'));
            cursor.put_between(b'<', (count, *b"12345678"), *b"/>");
            cursor.put_joined([(1, *b"a."), (2, *b"bc"), (0, *b".."), (2, *b"d.")], 4);
            expected.extend([&b"12345678"[..count], b"|<", &b"12345678"[..count], b"/>abcd"].concat());
        }
        drop(cursor);
        assert_eq!(out, expected);
    }
}
