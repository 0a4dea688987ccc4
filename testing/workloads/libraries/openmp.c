// Two threads share a loop, take a lock once each, and run three tasks.

int main(void) {
    int sum = 0;
#pragma omp parallel num_threads(2)
    {
#pragma omp for
        for (int i = 0; i < 8; i++) {
#pragma omp atomic
            sum += i;
        }
#pragma omp critical
        sum++;
#pragma omp masked
        for (int i = 0; i < 3; i++) {
#pragma omp task
            ;
        }
    }
    return sum != 30;
}
