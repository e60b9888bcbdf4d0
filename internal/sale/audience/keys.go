package audience

import (
	"hash/crc32"
	"strconv"
)

// buckets is how many sets a list is spread over: the largest has about 80,000
// users in each. It is part of the stored format, as is bucketOf.
const buckets = 128

func bucketOf(user string) int { return int(crc32.ChecksumIEEE([]byte(user)) % buckets) }

// key gives all the keys of a list one hash tag, so that one script can reach them.
func key(list, name string) string { return "doorbuster:audience:{" + list + "}:" + name }

func metaKey(list string) string               { return key(list, "meta") }
func draftKey(list string) string              { return key(list, "draft") }
func bucketKey(list string, bucket int) string { return key(list, strconv.Itoa(bucket)) }

func allKeys(list string) []string {
	keys := []string{metaKey(list), draftKey(list)}
	for bucket := range buckets {
		keys = append(keys, bucketKey(list, bucket))
	}
	return keys
}
