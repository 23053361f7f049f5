package scoregate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"
)

// Spool keeps results in a folder until a gateway has them. Each is a file, named so that they sort
// in the order in which they were added. One that the gateway refuses is renamed to end in ".refused".
// It is safe for concurrent use.
type Spool struct {
	client   *Client
	folder   string
	naming   sync.Mutex
	lastTime int64
}

// OpenSpool makes the folder if there is none.
func OpenSpool(client *Client, folder string) (*Spool, error) {
	return &Spool{client: client, folder: folder}, os.MkdirAll(folder, 0o700)
}

// Add returns once the result would outlast a crash.
func (s *Spool) Add(result Result) error {
	encoded, err := encode(result)
	if err != nil {
		return err
	}
	name := filepath.Join(s.folder, fmt.Sprintf("%020d-%d", s.nextTime(), os.Getpid()))
	if err := os.WriteFile(name+".tmp", encoded, 0o600); err != nil {
		return err
	}
	if err := syncPath(name+".tmp", os.O_WRONLY); err != nil {
		return err
	}
	// Windows cannot open a folder.
	if err := os.Rename(name+".tmp", name+".json"); err != nil || runtime.GOOS == "windows" {
		return err
	}
	return syncPath(s.folder, os.O_RDONLY)
}

func (s *Spool) nextTime() int64 {
	s.naming.Lock()
	defer s.naming.Unlock()
	if s.lastTime++; s.lastTime < time.Now().UnixMicro() {
		s.lastTime = time.Now().UnixMicro()
	}
	return s.lastTime
}

func syncPath(path string, access int) error {
	file, err := os.OpenFile(path, access, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

// Flush sends all that is in the folder, and tells of each result before its file goes.
// After an error the rest stay.
func (s *Spool) Flush(ctx context.Context, tell func(Outcome)) error {
	files, err := os.ReadDir(s.folder)
	for err == nil && len(files) > 0 {
		count := len(files)
		if count > resultsPerRequest {
			count = resultsPerRequest
		}
		err, files = s.send(ctx, files[:count], tell), files[count:]
	}
	return err
}

// send passes over a file that is gone, since another flush may have sent it.
func (s *Spool) send(ctx context.Context, files []fs.DirEntry, tell func(Outcome)) error {
	var paths []string
	var results []json.RawMessage
	for _, file := range files {
		path := filepath.Join(s.folder, file.Name())
		if filepath.Ext(path) != ".json" {
			continue
		}
		encoded, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		} else if !json.Valid(encoded) {
			// A damaged file goes as null, and so is refused alone.
			encoded = nil
		}
		paths, results = append(paths, path), append(results, encoded)
	}
	outcomes, err := s.client.submitEncoded(ctx, results)
	for i, outcome := range outcomes {
		tell(outcome)
		if outcome.Refusal == nil {
			err = os.Remove(paths[i])
		} else {
			err = os.Rename(paths[i], strings.TrimSuffix(paths[i], ".json")+".refused")
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		} else if err != nil {
			break
		}
	}
	return err
}
