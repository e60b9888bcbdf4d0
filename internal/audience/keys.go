package audience

import (
	"hash/crc32"
	"strconv"
)

// buckets is how many sets a list is spread over: the largest has about 80,000
// users in each. It is part of the stored format, as is bucketOf.
const buckets = 128

func bucketOf(user string) int { return int(crc32.ChecksumIEEE([]byte(user)) % buckets) }

// The keys of a list share a hash tag, so that one script can reach them all.
func metaKey(list string) string  { return "audience:{" + list + "}:meta" }
func draftKey(list string) string { return "audience:{" + list + "}:draft" }

func bucketKey(list string, bucket int) string {
	return "audience:{" + list + "}:" + strconv.Itoa(bucket)
}

func allKeys(list string) []string {
	keys := []string{metaKey(list), draftKey(list)}
	for bucket := range buckets {
		keys = append(keys, bucketKey(list, bucket))
	}
	return keys
}
