package store

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"strings"

	bolt "go.etcd.io/bbolt"
)

// Table is a bucket of JSON records of one type, ordered by key.
type Table[T any] string

// Key joins the parts of a key. Key(a, "") is the prefix of every Key(a, b).
func Key(parts ...string) string { return strings.Join(parts, "/") }

// Serial spells n so that keys sort in numeric order.
func Serial(n uint64) string { return fmt.Sprintf("%012d", n) }

// Get returns the record under key, if there is one.
func (t Table[T]) Get(tx *Tx, key string) (v T, ok bool) {
	b := tx.bolt.Bucket([]byte(t))
	if b == nil {
		return v, false
	}
	data := b.Get([]byte(key))
	return v, data != nil && !tx.failed(string(t), json.Unmarshal(data, &v))
}

// Read is Get in a transaction of its own.
func (t Table[T]) Read(s *Store, key string) (v T, ok bool, err error) {
	err = s.View(func(tx *Tx) error {
		v, ok = t.Get(tx, key)
		return nil
	})
	return v, ok, err
}

// Has reports whether key holds a record.
func (t Table[T]) Has(tx *Tx, key string) bool { return t.size(tx, key) > 0 }

// size is that of a record's JSON.
func (t Table[T]) size(tx *Tx, key string) int {
	b := tx.bolt.Bucket([]byte(t))
	if b == nil {
		return 0
	}
	return len(b.Get([]byte(key)))
}

// Put stores v under key.
func (t Table[T]) Put(tx *Tx, key string, v T) {
	t.updateIndex(tx, key, &v)
	data, err := json.Marshal(v)
	if b := t.writable(tx); b != nil && !tx.failed(string(t), err) {
		tx.failed(string(t), b.Put([]byte(key), data))
	}
}

// Edit changes the record under key in place, and reports whether there is one.
func (t Table[T]) Edit(tx *Tx, key string, fn func(*T)) bool {
	v, ok := t.Get(tx, key)
	if ok {
		fn(&v)
		t.Put(tx, key, v)
	}
	return ok
}

// Delete removes the record under key, if there is one.
func (t Table[T]) Delete(tx *Tx, key string) {
	t.updateIndex(tx, key, nil)
	if b := tx.bolt.Bucket([]byte(t)); b != nil {
		tx.failed(string(t), b.Delete([]byte(key)))
	}
}

// DeleteAll removes every record whose key starts with prefix.
func (t Table[T]) DeleteAll(tx *Tx, prefix string) {
	for _, key := range t.Keys(tx, prefix) {
		t.Delete(tx, key)
	}
}

// DeleteWhere removes the chosen records among those whose keys start with prefix.
func (t Table[T]) DeleteWhere(tx *Tx, prefix string, chosen func(T) bool) {
	var keys []string
	for key, v := range t.Scan(tx, prefix) {
		if chosen(v) {
			keys = append(keys, key)
		}
	}
	for _, key := range keys {
		t.Delete(tx, key)
	}
}

// Next returns a number that this table has never returned before.
func (t Table[T]) Next(tx *Tx) uint64 {
	b := t.writable(tx)
	if b == nil {
		return 0
	}
	n, err := b.NextSequence()
	tx.failed(string(t), err)
	return n
}

// Keys lists the keys that start with prefix.
func (t Table[T]) Keys(tx *Tx, prefix string) (keys []string) {
	for k := range t.raw(tx, prefix, false) {
		keys = append(keys, string(k))
	}
	return keys
}

// List returns the records whose keys start with prefix.
func (t Table[T]) List(tx *Tx, prefix string) (list []T) {
	for _, v := range t.Scan(tx, prefix) {
		list = append(list, v)
	}
	return list
}

// Scan yields the records whose keys start with prefix. The table must not
// change during the loop.
func (t Table[T]) Scan(tx *Tx, prefix string) iter.Seq2[string, T] {
	return t.decoded(tx, t.raw(tx, prefix, false))
}

// Backward is Scan from the last key to the first.
func (t Table[T]) Backward(tx *Tx, prefix string) iter.Seq2[string, T] {
	return t.decoded(tx, t.raw(tx, prefix, true))
}

func (t Table[T]) writable(tx *Tx) *bolt.Bucket {
	b, err := tx.bolt.CreateBucketIfNotExists([]byte(t))
	tx.failed(string(t), err)
	return b
}

func (t Table[T]) decoded(tx *Tx, rows iter.Seq2[[]byte, []byte]) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for k, data := range rows {
			var v T
			if tx.failed(string(t), json.Unmarshal(data, &v)) || !yield(string(k), v) {
				return
			}
		}
	}
}

func (t Table[T]) raw(tx *Tx, prefix string, backward bool) iter.Seq2[[]byte, []byte] {
	return func(yield func(k, v []byte) bool) {
		b := tx.bolt.Bucket([]byte(t))
		if b == nil {
			return
		}
		c := b.Cursor()
		step := c.Next
		k, v := c.Seek([]byte(prefix))
		if backward {
			step = c.Prev
			if k, _ = c.Seek([]byte(prefix + "\xff")); k == nil {
				k, v = c.Last()
			} else {
				k, v = c.Prev()
			}
		}
		for k != nil && bytes.HasPrefix(k, []byte(prefix)) && yield(k, v) {
			k, v = step()
		}
	}
}
