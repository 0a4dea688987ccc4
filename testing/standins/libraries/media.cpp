// Stands in for a few functions of rocDecode, with VIDEO, or of rocJPEG. No package has their headers.

extern "C" {
#ifdef VIDEO
// The real parser calls the program back with each picture too.
int rocDecParseVideoData(void*, void (*decode)()) { return decode(), 0; }
int rocDecDecodeFrame(void*, void*) { return 7; }
#else
int rocJpegDecodeBatched(void*, void*, int count, void*, void*) { return count; }
#endif
}
