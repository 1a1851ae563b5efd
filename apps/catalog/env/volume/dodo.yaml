needs: [storage]
