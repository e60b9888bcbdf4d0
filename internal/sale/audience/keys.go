package audience

import (
	"crypto/sha256"
	"hash/crc32"
	"strconv"
	"strings"
)

// buckets is how many sets a list is spread over: the largest has about 80,000
// users in each. It is part of the stored format, as is bucketOf.
const buckets = 128

func bucketOf(member string) int {
	if trace, found := strings.CutPrefix(member, tracePrefix); found && len(trace) > 3 {
		if bucket, err := strconv.Atoi(trace[:3]); err == nil {
			return bucket
		}
	}
	if mailbox, found := strings.CutPrefix(member, mailboxPrefix); found {
		return int(sha256.Sum256([]byte(mailbox))[0] % buckets) // as the SQL function mailbox_bucket has it
	}
	return int(crc32.ChecksumIEEE([]byte(member)) % buckets)
}

const keyPrefix = "doorbuster:audience:"

// key gives all the keys of a list one hash tag, so that one script can reach them.
func key(list, name string) string { return keyPrefix + "{" + list + "}:" + name }

func metaKey(list string) string               { return key(list, "meta") }
func draftKey(list string) string              { return key(list, "draft") }
func bucketKey(list string, bucket int) string { return key(list, strconv.Itoa(bucket)) }

func bucketKeys(list string) (keys []string) {
	for bucket := range buckets {
		keys = append(keys, bucketKey(list, bucket))
	}
	return keys
}
