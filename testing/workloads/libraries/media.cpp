// Decodes a frame from the parser's callback, which then throws, as AMD's samples do on an error.

#include <cassert>

extern "C" {
int rocDecParseVideoData(void*, void (*)());
int rocDecDecodeFrame(void*, void*);
int rocJpegDecodeBatched(void*, void*, int, void*, void*);
}

int main() {
    try {
        rocDecParseVideoData(nullptr, [] { throw rocDecDecodeFrame(nullptr, nullptr); });
    } catch (int status) {
        assert(status == 7);
    }
    assert(rocJpegDecodeBatched(nullptr, nullptr, 3, nullptr, nullptr) == 3);
}
