// Prints the PCI bus of each GPU that HIP shows, in HIP's order.

#include <stdio.h>

int hipDeviceGetPCIBusId(char* address, int length, int device);

int main(void) {
    char address[32];
    for (int device = 0; hipDeviceGetPCIBusId(address, sizeof address, device) == 0; device++) {
        printf("%.2s\n", address + sizeof "0000");
    }
}
