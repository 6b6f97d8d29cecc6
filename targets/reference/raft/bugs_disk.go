package raft

import (
	"errors"
	"fmt"
	"strings"
)

var diskBugs = []bug{
	{"reply-before-sync", "https://github.com/camunda/camunda/issues/4160", func(r *replica, _ *node) {
		r.goesBeforeSave = func(m message) bool { return m.Kind == appendEntries || m.Kind == appendReply }
	}},
	{"unsynced-snapshot", "https://github.com/hashicorp/raft/issues/229", func(r *replica, _ *node) {
		r.storage.folder = neverSyncs{r.storage.folder, snapshotName + tempSuffix}
	}},
	{"write-error-ignored", "https://github.com/canonical/raft/pull/466", func(r *replica, _ *node) {
		r.saveRecord = func(rec record) error {
			if err := r.storage.append(rec); err != nil {
				r.logger.Printf("cannot write to the log: %v", err)
			}
			return nil
		}
	}},
	{"log-behind-snapshot", "https://github.com/canonical/raft/issues/199", func(r *replica, _ *node) {
		r.storage.reconcile = func(found *recovered) error {
			if last := found.log.lastIndex(); last < found.snapshot.Index {
				return fmt.Errorf("the log ends at index %d, before the snapshot at %d", last, found.snapshot.Index)
			}
			return reconcile(found)
		}
	}},
	{"torn-tail-fatal", "https://github.com/etcd-io/etcd/issues/5230", func(r *replica, _ *node) {
		r.storage.mayDrop = func(error) bool { return false }
	}},
	{"unsynced-directory", "https://github.com/etcd-io/etcd/issues/6368", func(r *replica, _ *node) {
		r.storage.folder = unsyncedFolder{r.storage.folder}
	}},
	{"temporary-snapshot-read", "https://github.com/nats-io/nats-server/pull/8101", func(r *replica, _ *node) {
		r.storage.isSnapshot = func(name string) bool { return strings.HasPrefix(name, snapshotName) }
	}},
	{"empty-segment", "https://github.com/yugabyte/yugabyte-db/issues/17592", func(r *replica, _ *node) {
		r.storage.publishSegment = func(name string, data []byte, size int) (file, error) {
			f, err := r.storage.publish(name, nil, size)
			if err != nil {
				return nil, err
			}
			if _, err = f.WriteAt(data, 0); err == nil {
				err = f.Sync()
			}
			if err != nil {
				return nil, errors.Join(err, f.Close())
			}
			return f, nil
		}
	}},
	{"damage-truncates-log", "https://github.com/nats-io/nats-server/pull/7587", func(r *replica, _ *node) {
		r.storage.mayDrop = func(err error) bool { return err != nil }
	}},
}

// unsyncedFolder is a folder whose own sync does nothing.
type unsyncedFolder struct{ folder }

func (unsyncedFolder) sync() error { return nil }

// neverSyncs is a folder in which the Sync of one file does nothing.
type neverSyncs struct {
	folder
	name string
}

func (d neverSyncs) open(name string) (file, error) {
	f, err := d.folder.open(name)
	if err == nil && name == d.name {
		f = unsyncedFile{f}
	}
	return f, err
}

type unsyncedFile struct{ file }

func (unsyncedFile) Sync() error { return nil }
