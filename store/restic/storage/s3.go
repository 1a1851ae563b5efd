package storage

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"sync/atomic"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"dodo/store/util/errs"
)

// maxListPage is many times a page of a thousand names.
const maxListPage = 16 << 20

// bucket is a prefix in an S3 bucket.
type bucket struct {
	client       *minio.Core
	transport    *http.Transport
	name, prefix string
	credentials  Credentials
	// hasFiles means that one has been read from it.
	hasFiles atomic.Bool
}

func newBucket(at Location, c Credentials, dial Dial) (*bucket, error) {
	b := &bucket{name: at.Bucket, prefix: at.Path, credentials: c}
	b.transport = &http.Transport{
		DialContext: dial, MaxIdleConnsPerHost: 8, IdleConnTimeout: stallTimeout / 2, DisableCompression: true,
	}
	var err error
	b.client, err = minio.NewCore(at.Host, &minio.Options{
		Creds:  credentials.NewStaticV4(c.AccessKey, c.SecretKey, ""),
		Secure: !at.Plain, Region: c.Region, Transport: b, MaxRetries: 1,
	})
	if err != nil {
		return nil, errs.Invalid.Errorf("%s", quote(err.Error()))
	}
	return b, nil
}

// RoundTrip bounds the answers that the library reads whole, which are those to a request with a query. It words an
// error before the library puts the URL into it.
func (b *bucket) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := b.transport.RoundTrip(req)
	if err != nil {
		return nil, unreachable(err)
	}
	if req.URL.RawQuery != "" {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxListPage)
	}
	return resp, nil
}

func (b *bucket) key(name string) string { return path.Join(b.prefix, name) }

func (b *bucket) save(ctx context.Context, name string, data []byte) error {
	sum := md5.Sum(data) // a bucket with object lock demands it
	put := func() error {
		_, err := b.client.PutObject(ctx, b.name, b.key(name), bytes.NewReader(data), int64(len(data)),
			base64.StdEncoding.EncodeToString(sum[:]), fmt.Sprintf("%x", sha256.Sum256(data)),
			minio.PutObjectOptions{DisableContentSha256: true})
		return err
	}
	err := put()
	if minio.ToErrorResponse(err).Code != minio.NoSuchBucket {
		return b.explain(err)
	}
	if err := b.client.MakeBucket(ctx, b.name, minio.MakeBucketOptions{Region: b.credentials.Region}); err != nil {
		return fmt.Errorf("there is no bucket %s, and dodo cannot make it: %w", b.name, b.explain(err))
	}
	return b.explain(put())
}

func (b *bucket) open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, int64, error) {
	var options minio.GetObjectOptions
	if length > 0 {
		options.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))
	} else if offset > 0 {
		options.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	body, info, _, err := b.client.GetObject(ctx, b.name, b.key(name), options)
	if minio.ToErrorResponse(err).StatusCode == http.StatusRequestedRangeNotSatisfiable {
		return http.NoBody, 0, nil
	}
	if err == nil {
		b.hasFiles.Store(true)
	}
	return body, info.Size, b.explain(err)
}

func (b *bucket) size(ctx context.Context, name string) (int64, error) {
	info, err := b.client.StatObject(ctx, b.name, b.key(name), minio.StatObjectOptions{})
	return info.Size, b.explain(err)
}

func (b *bucket) list(ctx context.Context, folder string) (files []File, err error) {
	options := minio.ListObjectsOptions{Prefix: b.key(folder) + "/", Recursive: true}
	for object := range b.client.ListObjectsIter(ctx, b.name, options) {
		err := b.explain(object.Err)
		switch {
		case errors.Is(err, fs.ErrNotExist) && (b.hasFiles.Load() || len(files) > 0):
			// That may be a proxy's word. If a prune took it for a list of no snapshots, it would delete all data.
			return nil, errs.Unavailable.Errorf("it no longer finds its bucket")
		case errors.Is(err, fs.ErrNotExist):
			return nil, nil
		case err != nil:
			return nil, err
		case len(files) == maxFiles || len(object.Key) > 1024:
			return nil, errTooMany
		}
		files = append(files, File{string([]byte(path.Base(object.Key))), object.Size})
	}
	return files, ctx.Err()
}

func (b *bucket) remove(ctx context.Context, name string) error {
	return b.explain(b.client.RemoveObject(ctx, b.name, b.key(name), minio.RemoveObjectOptions{}))
}

func (b *bucket) close() { b.transport.CloseIdleConnections() }

// fullCodes are those of MinIO, Ceph and Backblaze. S3 itself has no limit.
var fullCodes = []string{"XMinioStorageFull", "XMinioAdminBucketQuotaExceeded", "QuotaExceeded", "CapExceeded"}

func (b *bucket) explain(err error) error {
	answer := minio.ToErrorResponse(err)
	words := quote(b.credentials.hide(fmt.Sprintf("%s: %s", answer.Code, answer.Message)))
	switch status := answer.StatusCode; {
	case err == nil:
		return nil
	case status == 0:
		return unreachable(err)
	case status == http.StatusNotFound:
		return fs.ErrNotExist
	case status == http.StatusInsufficientStorage || slices.Contains(fullCodes, answer.Code):
		return errFull
	case status == http.StatusForbidden || status == http.StatusUnauthorized:
		return errs.Denied.Errorf("it refuses the credentials (%s)", words).Hint(credentialsHint)
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return errs.Unavailable.Errorf("it answers with an error (%s)", words)
	}
	return errs.Invalid.Errorf("it refuses the request (%s)", words).Hint("check its address, bucket and region")
}
