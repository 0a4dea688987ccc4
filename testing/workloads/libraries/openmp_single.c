// More `single` constructs than calls may nest. GCC tells the runtime of no end to any.

int main(void) {
    int sum = 0;
#pragma omp parallel num_threads(1)
    for (int i = 0; i < 300; i++) {
#pragma omp single
        sum++;
    }
    return sum != 300;
}
